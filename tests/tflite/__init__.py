"""The .tflite front end: its cases, and the writer of their models."""
