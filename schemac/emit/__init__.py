"""Templates, C++ text, and the emitters that several targets share. A backend fits them to its own target."""
