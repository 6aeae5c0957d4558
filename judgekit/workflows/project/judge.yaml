model: openai/gpt-4o-mini # any litellm model, or local/google/flan-t5-base
decoding:
  temperature: 0
  max_tokens: 1024

# For an endpoint of your own. Name the key's variable here, never the key.
# api_base: http://localhost:8000/v1
# api_key_env: MY_ENDPOINT_KEY
# prices: {input: 0.15, output: 0.60} # dollars for a million tokens
