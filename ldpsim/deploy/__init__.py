"""Running a protocol for real: `device` is the client's side, and `collector` the server's."""
