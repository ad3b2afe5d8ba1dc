"""ICE gUCT, the ghost team that won at CEC 2011 (Nguyen and Thawonmas 2011)."""
