"""The HTTP routes, with one `APIRouter` in each module."""
