"""JSON over HTTP: the everyday verbs, behind the same gate as gRPC. The page uses it too."""
