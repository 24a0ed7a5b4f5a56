"""A small shop page for the demo. It shows any customer to whoever sits at this machine."""

from pathlib import Path

from buyagain.progress import log


def serve_storefront(folder: str | Path, port: int = 8000) -> None:
    """Serve the shop page on loopback until Ctrl-C, as on the day after the newest order.

    What is bought there is recorded in the folder, so give it a model that is only for show.
    """
    from buyagain.recommender import load
    from buyagain.service.server import serve
    from buyagain.service.settings import ServiceSettings

    settings = ServiceSettings(
        Path(folder), port=port, workers=1, at=load(folder).day, storefront=True
    )
    log.info("In a moment the shop opens at %s/ (Ctrl-C closes it).", settings.url)
    serve(settings)
