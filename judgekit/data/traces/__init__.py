"""Chats, tool calls, passages and images, as the text that a judge reads."""
