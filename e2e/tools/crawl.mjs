// Crawls the URL in its first argument with Crawlee, through the proxy in its second, and prints each page's title.
import { LogLevel, log, ProxyConfiguration, PuppeteerCrawler } from "@crawlee/puppeteer";

const [start, proxy] = process.argv.slice(2);
log.setLevel(LogLevel.ERROR);
const crawler = new PuppeteerCrawler({
  proxyConfiguration: new ProxyConfiguration({ proxyUrls: [proxy] }),
  maxRequestRetries: 0,
  async requestHandler({ page, enqueueLinks }) {
    console.log(await page.title());
    await enqueueLinks();
  },
});
const { requestsFailed } = await crawler.run([start]);
process.exitCode = requestsFailed;
