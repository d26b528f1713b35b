/** The declarations of the guest's built-ins and globals, joined into one file at build time. */
export const LIBRARY_FILE = "library.txt";
