// Logs, throws, rejects and fetches, and resolves when Chrome has reported them all.
async function talk(who) {
  console.log("hello from", who);
  const rejected = new Promise((resolve) => addEventListener("unhandledrejection", resolve));
  setTimeout(function fail() {
    throw new Error(`thrown in ${who}`);
  });
  setTimeout(() => Promise.reject(new Error(`rejected in ${who}`)));
  await rejected;
  await (await fetch(`/cacheable/${who.replaceAll(" ", "-")}`)).text();
}
