"""Operations on work that Openlab did not launch."""
