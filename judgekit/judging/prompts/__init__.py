"""From an item to a prompt, and from a reply to a verdict."""
