"""Small networks on the sentence encoder: what each sentence is, and which lesson a new one replaces."""
