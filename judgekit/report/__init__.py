"""The blocks that reports are made of, the parts that jobs share, and the renderers."""
