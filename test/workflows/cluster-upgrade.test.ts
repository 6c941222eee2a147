// These are one test file, so that they share one server and one worker.
import './contract.js';
import './gates.js';
import './requests.js';
import './rolling.js';
import './trouble.js';
