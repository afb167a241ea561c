export interface Setting {
  get(): string | null;
  set(value: string | null): void;
}

/** Where the browser forbids storage, the value lasts until the page is left. */
export function setting(name: string, storage: () => Storage): Setting {
  const key = `tupletrail.${name}`;
  const attempt = <T>(use: (store: Storage) => T): T | null => {
    try {
      return use(storage());
    } catch {
      return null;
    }
  };
  let current = attempt((store) => store.getItem(key));
  return {
    get: () => current,
    set(value) {
      current = value;
      attempt((store) => (value === null ? store.removeItem(key) : store.setItem(key, value)));
    },
  };
}
