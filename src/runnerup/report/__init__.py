"""From decisions and labels to figures, findings, a verdict on gating, and a page."""
