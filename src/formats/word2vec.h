/* The word2vec family: perhaps a line "COUNT DIM", then a word and its values for each row. */
#ifndef EMB_FORMATS_WORD2VEC_H
#define EMB_FORMATS_WORD2VEC_H

#include "formats/format.h"

/* With or without the count line. */
emb_status emb_word2vec_read_text(emb_job *job, emb_row_sink *sink);

emb_status emb_word2vec_read_binary(emb_job *job, emb_row_sink *sink);

#endif
