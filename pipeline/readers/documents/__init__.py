"""Text that was written for people: plain text and Markdown, and HTML, Word and PDF by way of Markdown."""
