/*
 * verify.h
 *		Finds out whether the cached blocks that are in doubt have been written.
 */
#ifndef GPUEXT_UPLOAD_VERIFY_H
#define GPUEXT_UPLOAD_VERIFY_H

#include "upload/exchange.h"

extern bool upload_verify(TableUpload *upload);

#endif /* GPUEXT_UPLOAD_VERIFY_H */
