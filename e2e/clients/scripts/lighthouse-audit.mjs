// Audits the site with Lighthouse, and prints what came of it as JSON.
import lighthouse from "lighthouse";
import { connectPuppeteer, site } from "./support.mjs";

const browser = await connectPuppeteer();
const page = await browser.newPage();
const { lhr } = await lighthouse(site, { onlyCategories: ["performance", "seo"] }, undefined, page);
console.log(
  JSON.stringify({
    error: lhr.runtimeError?.message,
    performance: lhr.categories.performance.score,
    firstPaint: lhr.audits["first-contentful-paint"].numericValue,
    title: lhr.audits["document-title"].score,
  }),
);
await browser.close();
