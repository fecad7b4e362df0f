// Prints what Playwright says when it is asked to speak its own protocol to the endpoint.
import { chromium } from "playwright-core";
import { endpoint } from "./support.mjs";

await chromium.connect(endpoint).then(
  () => console.log("connected"),
  (error) => console.log(error.message),
);
