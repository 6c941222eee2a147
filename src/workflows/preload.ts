// Runs once in the sandbox of Belay's own bundle, before any workflow does.

// No module keeps state, so all runs on a worker can share one copy of the code. The SDK freezes what they share.
import './index.js';

// The SDK takes and source-maps a stack trace of every promise, which slows a busy worker: see docs/performance.md. Its
// own frames fill a trace this short, while an error still says where it was thrown. The Web UI's call stack is empty.
Error.stackTraceLimit = 3;
