// With `node --import`, this sets a process' clock SKEW_MS away from the machine's.
const skew = Number(process.env.SKEW_MS);
const Real = Date;

globalThis.Date = new Proxy(Real, {
  construct: (target, args, as) => Reflect.construct(target, args.length > 0 ? args : [Real.now() + skew], as),
  get: (target, key) => (key === 'now' ? () => Real.now() + skew : target[key]),
});
