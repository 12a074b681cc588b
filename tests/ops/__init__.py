"""The TensorFlow ops: their cases, and the oracle that checks them."""
