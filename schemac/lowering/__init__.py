"""From IR to the types, defaults and signatures of a target language. Backends share what is here."""
