// QuickJS's own serialization, which moves strings exactly and at the speed of a copy. It belongs to the pinned
// engine version. The engine trusts what it decodes, so it only ever gets bytes from `BinaryWriter`.
//
// Layout: version, the count of property names, the names, one value. Numbers are unsigned LEB128.

export const FORMAT_VERSION = 5;

export const Tag = {
  null: 1,
  undefined: 2,
  false: 3,
  true: 4,
  int32: 5,
  float64: 6,
  string: 7,
  object: 8,
  array: 9,
  arrayBuffer: 15,
} as const;

/** The maximum length that marks an array buffer as not resizable. */
export const FIXED_LENGTH = 0xffffffff;
