"""Arguments and results as MessagePack, guided by type hints. Nothing is pickled."""

from fairlane.codec.signature import SignatureCodec, UntypedCodec

__all__ = ["SignatureCodec", "UntypedCodec"]
