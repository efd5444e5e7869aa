"""Bounds on input, the same embedded and remote. Each is set above real use."""

FILE_BYTES = 128 * 2**20
PIXELS = 260_000_000
SIDE_PIXELS = 1_000_000
DESCRIPTION_BYTES = FILE_BYTES
DISTINCT_FRAMES = 1000  # or pages, in one file
FRAMES = 10_000  # with those that repeat
PIXELS_OF_ALL_FRAMES = 2_500_000_000
VIDEO_SECONDS = 4 * 3600
VIDEO_FRAMES = 60 * VIDEO_SECONDS
VIDEO_FRAME_PIXELS = 8192 * 4320
SOUND_TRACKS = 64
ID_BYTES = 4096
PATH_BYTES = 4 * 4096  # a byte that is not UTF-8 takes four
METADATA_BYTES = 64 * 2**10
COMPANIONS = 100  # of one file, in its record
MOVES = 100_000  # in one commit
K = 1000
OFFSET = 10_000
BATCH_ITEMS = 1024  # in one gRPC request; the SDK splits longer batches
FILTER_DEPTH = 16
FILTER_TERMS = 10_000
QUERY_COLORS = 8
TUNE_GENERATIONS = 200
TUNE_SAMPLES = 5000
LABELS = 20_000
