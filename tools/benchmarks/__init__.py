"""The contenders of `tools/benchmark.py`. A peer's file loads no TensorFlow, and ours no PyTorch."""
