"""Bundle Vega into the wheel, so that it is neither built per report nor committed."""

import tempfile
from pathlib import Path

import vl_convert
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LICENCE_NOTICE = (
    "/* Vega, Vega-Lite and Vega-Embed: copyright University of Washington Interactive Data Lab, "
    "BSD 3-Clause licence. */\n"
)


class VegaBundleHook(BuildHookInterface):
    """Add ``bitsift_assets/vega.js`` to ordinary and editable wheels."""

    def initialize(self, version, build_data):
        """Write the bundle to a temporary directory, and include it in the wheel."""
        self.temporary_directory = tempfile.TemporaryDirectory()
        bundle_path = Path(self.temporary_directory.name) / "vega.js"
        bundle_path.write_text(LICENCE_NOTICE + vl_convert.javascript_bundle(), encoding="utf-8")
        key = "force_include_editable" if version == "editable" else "force_include"
        build_data[key][str(bundle_path)] = "bitsift_assets/vega.js"

    def finalize(self, version, build_data, artifact_path):
        """Remove the temporary directory."""
        self.temporary_directory.cleanup()
