"""Pretrained networks for speakers and for speech, run by ONNX Runtime."""
