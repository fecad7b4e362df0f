document.documentElement.dataset.probe = "ran";
