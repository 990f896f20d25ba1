"""A worker's look at stored images that the first release may have misread."""

from imgattr_dist.extraction.fetching import prefetched
from imgattr_dist.extraction.tasks import ReviewTask
from imgattr_dist.imaging.code_points import may_name_a_colour_space
from imgattr_dist.imaging.formats import MAX_BYTES, UnreadableImage
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.storage.objects import ObjectRefused

_JPEG_START, _TIFF_STARTS = b"\xff\xd8", (b"II", b"MM")


def review_images(task: ReviewTask) -> list[str]:
    """The misread ones. Of those that cannot be looked at, the blank ones count, so that later runs try them again."""
    misread = []
    for image, download in prefetched(task, lambda head, size: size <= MAX_BYTES and not head.startswith(_JPEG_START)):
        try:
            data = download.result().data
            if data.startswith(_JPEG_START):
                continue
            worth_decoding = image in task.blank or data.startswith(_TIFF_STARTS) or may_name_a_colour_space(data)
            if worth_decoding and decode_safely(data).mended:
                misread.append(image)
        except (FileNotFoundError, ObjectRefused, UnreadableImage) as error:
            refused_by_a_mend = isinstance(error, UnreadableImage) and error.reason == "unsupported"
            if refused_by_a_mend or image in task.blank:
                misread.append(image)
    return misread
