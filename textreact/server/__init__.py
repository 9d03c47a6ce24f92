"""An HTTP server that translates three wire formats to and from `TextToolModel`."""
