import { sharedSite } from './story.js';

export const site = sharedSite();
