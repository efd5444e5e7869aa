"""What the server and the SDK share: the generated stubs, message conversions and the rules of the wire."""
