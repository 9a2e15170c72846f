"""Every kind of training: one attempt and one loop, and what drives them."""
