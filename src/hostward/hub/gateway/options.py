"""The gRPC options and limits of the link port."""

from hostward.wire import protocol

PROOF_TIMEOUT = 10.0
CONNECTION_LIMIT = 50_000
SERVER_OPTIONS = [
    *protocol.CHANNEL_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # or it drops agents for pinging, after two minutes
    ("grpc.server.max_pending_requests", CONNECTION_LIMIT),  # or it cancels calls in a burst
    ("grpc.server.max_pending_requests_hard_limit", CONNECTION_LIMIT),
    ("grpc.max_allowed_incoming_connections", CONNECTION_LIMIT),
    ("grpc.server_handshake_timeout_ms", int(PROOF_TIMEOUT * 1000)),
    ("grpc.max_connection_idle_ms", 30_000),  # gRPC checks each busy one as often, which costs CPU at rest
    ("grpc.max_concurrent_streams", 1),
    ("grpc.http2.bdp_probe", 0),  # or what a fast sender may have waiting here grows with its speed
    ("grpc.http2.lookahead_bytes", 2**20),
    ("grpc.so_reuseport", 0),
]
