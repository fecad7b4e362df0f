/** Says what kind of document this is. One that is no page is a file that Chrome shows in a wrapper of its own. */
export default function () {
  const type = document.contentType;
  const root = document.documentElement;
  const drawn =
    /\/(xhtml|svg)$/.test(root?.namespaceURI ?? "") &&
    !document.getElementById("webkit-xml-viewer-source-xml");
  const xml = document instanceof XMLDocument || /[/+]xml$/.test(type);
  return {
    url: location.href.slice(0, 2000),
    type,
    charset: document.characterSet,
    file: xml ? !drawn : !/^(text\/html|image\/|audio\/|video\/|multipart\/)/.test(type),
  };
}
