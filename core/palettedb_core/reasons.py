"""Why a group's keeper was put before another member, in the order in which that is asked."""

REASONS = {
    "chosen": "you chose it",
    "undamaged": "is undamaged",
    "preferred": "is in a preferred folder",
    "frames": "has more frames or pages",
    "longer": "is longer",
    "whole": "shows more of the picture",
    "unframed": "has nothing added around it",
    "color": "is in colour",
    "holds": "holds more besides the picture",
    "transparency": "keeps the transparency",
    "detail": "has more real detail",
    "pixels": "has more pixels",
    "compression": "is less compressed",
    "exif": "has the camera's EXIF",
    "first_save": "was saved fewer times",
    "sharpness": "is sharper",
    "protected": "is as good, and stays anyway",
    "file_size": "is as good, in a larger file",
    "name": "is as good, with the plainer name",
    "overall": "is the best of the group as a whole",
}
