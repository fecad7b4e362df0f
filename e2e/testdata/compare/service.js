self.onactivate = (event) => event.waitUntil(clients.claim());
self.onfetch = (event) => {
  if (event.request.url.endsWith("/from-service-worker")) event.respondWith(new Response("served"));
};
