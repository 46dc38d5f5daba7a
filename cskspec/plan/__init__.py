"""From traces and trials to a token and a window of layers."""
