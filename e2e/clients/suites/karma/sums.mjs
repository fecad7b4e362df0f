// The least that a test framework's adapter does.
const karma = window.__karma__;
karma.start = () => {
  karma.info({ total: 1 });
  const success = new DOMMatrix().translate(1, 2).translate(2, 3).f === 5;
  karma.result({ description: "adds up", suite: [], log: [], success });
  karma.complete({});
};
