// Reads Mocha through the events that its reporters hear. It takes only one reporter, and that is the owner's.
"use strict";
const { EventEmitter } = require("events");
const path = require("path");

const ALL_FILES = "**/*.js";

function listen(runner, record) {
  const results = new Map();
  const failedSetUps = new Map();
  runner.on("pass", (test) => results.set(test, ["P"]));
  runner.on("pending", (test) => results.set(test, ["S"]));
  runner.on("fail", (test, error) => {
    if (test.type === "hook") failedSetUps.set(test.parent, error.message);
    else if (test.file) results.set(test, ["F", error.message]);
  });

  // A test that is tried again is a copy, which takes the place of the first in its suite.
  const isChosen = (test) => (test.fullTitle().search(runner._grep) >= 0) !== Boolean(runner._invert);
  const unrunIn = (suite) => [
    ...suite.tests.filter((test) => isChosen(test) && !results.has(test)),
    ...suite.suites.flatMap(unrunIn),
  ];

  process.on("exit", () => {
    const keptFromRunning = new Set();
    for (const [suite, message] of failedSetUps) {
      const tests = suite.tests ? unrunIn(suite) : []; // With --parallel, a suite comes without its tests.
      if (!tests.length) continue;
      record.add(suite.root ? [path.resolve(ALL_FILES)] : [suite.file, ...suite.titlePath()], "E", message);
      for (const test of tests) keptFromRunning.add(test);
    }
    for (const test of unrunIn(runner.suite)) {
      if (!keptFromRunning.has(test)) results.set(test, [test.isPending() ? "S" : "U"]);
    }
    for (const [test, [outcome, message]] of results) record.add([test.file, ...test.titlePath()], outcome, message);
    // With --parallel, only the workers know the tests that did not run.
    record.stoppedEarly = Boolean(runner.failures) && !runner.suite.total();
    record.save();
  });
}

module.exports = (record) => {
  let hasStarted = false;
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event) {
    if (event === "start" && !hasStarted && this.suite && typeof this.runSuite === "function") {
      hasStarted = true;
      EventEmitter.prototype.emit = emit;
      record.leaveEnvironment(); // No sooner: given an option for node, Mocha starts itself again.
      listen(this, record);
    }
    return emit.apply(this, arguments);
  };
  process.on("exit", (status) => {
    if (hasStarted || !status || record.wasSavedByChild()) return;
    record.add([path.resolve(ALL_FILES)], "E", "Mocha runs no test while one file does not load.");
    record.save();
  });
};
