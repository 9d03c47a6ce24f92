"""The experiments of the ReAct paper (Yao et al., ICLR 2023)."""
