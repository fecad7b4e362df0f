module.exports = (config) =>
  config.set({
    files: ["sums.mjs"],
    plugins: ["karma-chrome-launcher"],
    browsers: ["ChromeHeadless"],
    reporters: ["dots"],
    colors: false,
    singleRun: true,
  });
