// Launches the program in its first argument as Chrome, and prints why that fails.
import puppeteer from "puppeteer-core";
import { endpoint as executablePath } from "./support.mjs";

await puppeteer.launch({ executablePath }).catch((error) => console.log(error.message));
