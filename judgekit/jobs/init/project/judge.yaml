model: openai/gpt-5.4-mini # any litellm model, or local/google/flan-t5-base
decoding:
  temperature: 0
  # max_tokens: 8192 # thinking counts too; left out, it is 8192 or 1024, by the model

# For an endpoint of your own. Name the key's variable here, never the key.
# api_base: http://localhost:8000/v1
# api_key_env: MY_ENDPOINT_KEY
# prices: {input: 0.15, output: 0.60} # dollars for a million tokens
