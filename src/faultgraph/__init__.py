"""Which fault a plant's sensors show, since when, where, why and how sure."""
