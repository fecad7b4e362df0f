/**
 * Puts a file's text into the wrapper in which Chrome shows it, or into the empty page that stands for a PDF.
 * @param {string[]} parts each is a pre
 */
export default function (parts) {
  const old = document.querySelector("body > pre");
  if (old) {
    if (old.textContent !== parts[0].replace(/\r\n?/g, "\n")) old.textContent = parts[0];
    return;
  }
  for (const part of parts) {
    const pre = document.body.appendChild(document.createElement("pre"));
    pre.style.whiteSpace = "pre-wrap";
    pre.textContent = part;
  }
}
