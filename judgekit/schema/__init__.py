"""The models and errors that every other part shares. Imports nothing else of judgekit."""
