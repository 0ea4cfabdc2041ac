// Reads Vitest through a reporter. One named on the command line would replace the owner's, so it joins them later.
"use strict";

// Vitest looks these up on its finished settings. One that is not set leads here, and shows us the settings.
const SELDOM_SET = ["reporter", "changed"];

function whenSettingsAreResolved(use) {
  let isDone = false;
  const useOnce = (settings) => {
    if (isDone) return;
    isDone = true;
    for (const key of SELDOM_SET) delete Object.prototype[key];
    use(settings);
  };
  for (const key of SELDOM_SET) {
    Object.defineProperty(Object.prototype, key, {
      configurable: true,
      set(value) {
        Object.defineProperty(this, key, { value, configurable: true, enumerable: true, writable: true });
      },
      get() {
        if (this.mode !== "test" || !Array.isArray(this.reporters)) return undefined;
        if (this.reporters.length) useOnce(this);
        else queueMicrotask(() => useOnce(this)); // The default reporter is added only to an empty list.
        return undefined;
      },
    });
  }
}

function messageOf(task) {
  const errors = (task.result && task.result.errors) || [];
  return errors.length ? errors[0].message || "It failed." : "";
}

function hasRun(task) {
  return task.tasks ? task.tasks.some(hasRun) : Boolean(task.result) && ["pass", "fail"].includes(task.result.state);
}

function addTasks(record, suite, names, wasStopped) {
  // The tests of a suite that cannot be set up look as if they were skipped.
  if (messageOf(suite) && !hasRun(suite)) return record.add(names, "E", messageOf(suite));
  for (const task of suite.tasks) {
    const name = [...names, task.name];
    const state = task.result && task.result.state;
    if (task.tasks) addTasks(record, task, name, wasStopped);
    else if (state === "fail") record.add(name, "F", messageOf(task));
    else if (state === "pass") record.add(name, task.fails ? "S" : "P");
    else record.add(name, wasStopped ? "U" : "S");
  }
}

// Files named on the command line would add to the owner's, so the others are dropped where they are put in order.
function runOnly(files, { sequence }) {
  sequence.sequencer = class extends sequence.sequencer {
    sort(specs) {
      return super.sort(specs.filter((spec) => files.includes(spec.moduleId || spec[1])));
    }
  };
}

module.exports = (record) => {
  record.leaveEnvironment();
  const selection = record.takeSelection();
  if (selection) record.askForTitles(selection.titles);
  let vitest;
  const start = (context) => {
    vitest = context;
    if (selection) runOnly(selection.files, vitest.config);
  };
  const finish = () => {
    const files = vitest.state.getFiles();
    const { bail } = vitest.config;
    record.tests = [];
    record.stoppedEarly = Boolean(bail) && files.some((file) => file.result && file.result.state === "fail");
    for (const file of files) addTasks(record, file, [file.filepath, file.projectName], record.stoppedEarly);
    record.save();
  };
  const reporter = { onInit: start, onFinished: finish, onTestRunEnd: finish };
  whenSettingsAreResolved((settings) => settings.reporters.push(reporter));
};
