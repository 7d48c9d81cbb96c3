// Classes that can be called as Node's can: without `new`, or on the `this` of a subclass from `util.inherits`.

type Constructor = new (...args: never[]) => object;

const LOAD = Symbol("load");

/** The `this` of such a subclass, on its way to the base class. */
let adopted: object | undefined;

/**
 * @internal A base class that stands for one of Node's. It loads that at its first use, since
 * `node:stream` takes as long to load as all of our root.
 */
export function baseFor<T extends Constructor>(find: () => T): T {
  let Parent: T | undefined;
  function load(): T {
    if (Parent !== undefined) return Parent;
    Parent = find();
    Object.setPrototypeOf(Base, Parent);
    Object.setPrototypeOf(Base.prototype, Parent.prototype);
    return Parent;
  }
  function Base(this: object, ...args: unknown[]): object {
    const self = adopted ?? this;
    adopted = undefined;
    Reflect.apply(load(), self, args);
    // The fields of the subclasses go onto what a constructor returns.
    return self;
  }
  return Object.assign(Base as unknown as T, { [LOAD]: load });
}

/** @internal `Class`, which stands on {@link baseFor}, as a function that can be called in each of those ways. */
export function callable<T extends Constructor>(Class: T): T {
  function Callable(this: object, ...args: unknown[]): object {
    const target: unknown = new.target;
    if (target !== undefined) return Reflect.construct(Class, args, target === Callable ? Class : new.target);
    adopted = this instanceof Class ? this : undefined;
    try {
      return Reflect.construct(Class, args);
    } finally {
      adopted = undefined;
    }
  }
  // Libraries wrap the inherited methods of a prototype before there is any instance.
  (Reflect.get(Class, LOAD) as () => void)();
  Callable.prototype = Object.assign(Class.prototype, { constructor: Callable });
  Object.defineProperty(Callable, "name", { value: Class.name });
  return Object.setPrototypeOf(Callable, Class);
}
