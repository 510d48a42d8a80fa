"""Having a chat model write examples for `fit`, and label decisions."""
