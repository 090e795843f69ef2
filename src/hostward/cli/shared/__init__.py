"""What the commands of several nouns do alike. No noun imports another, so each loads only its own."""
