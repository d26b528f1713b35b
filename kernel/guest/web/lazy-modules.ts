/** The modules of this folder that are bundled apart, with the globals that each exports. */
export const LAZY_MODULES = {
  buffer: ["Buffer"],
  formats: ["YAML", "TOML"],
  fetch: ["Headers"],
  abort: ["AbortController", "AbortSignal"],
};

export const lazyModuleFile = (module: string): string => `guest-${module}.js`;
