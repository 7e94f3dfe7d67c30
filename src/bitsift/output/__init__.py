"""Result directories: atomic writing, and reopening a clustering run."""
